import json

import pytest

from tests.sandbox.requester import TERMS, client, post, refused, work


def settings(destination, *events, transport="SQS"):
    where = {"Destination": destination, "Transport": transport}
    return where | {"Version": "2014-08-15", "EventTypes": events}


def drain(sqs, queue):
    bodies = []
    while found := sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10).get("Messages"):
        bodies += [json.loads(each["Body"]) for each in found]
    return bodies


def test_every_event_reaches_the_queue(market, mturk):
    sqs = client("sqs")
    queue = sqs.create_queue(QueueName="events")["QueueUrl"]
    events = [it for it in mturk.meta.service_model.shape_for("EventType").enum if it != "Ping"]
    hit_type = mturk.create_hit_type(**TERMS, Reward="0.10")["HITTypeId"]
    mturk.update_notification_settings(HITTypeId=hit_type, Notification=settings(queue, *events))
    hit = post(mturk)
    market.return_assignment(market.accept("AW1", hit))
    market.accept("AW1", hit)
    mturk.create_additional_assignments_for_hit(HITId=hit, NumberOfAdditionalAssignments=1)
    done = work(market, hit, "AW2")
    mturk.reject_assignment(AssignmentId=done, RequesterFeedback="No")
    mturk.approve_assignment(AssignmentId=done, OverrideRejection=True)
    market.advance(3601)
    mturk.delete_hit(HITId=hit)
    documents = drain(sqs, queue)
    received = {each["Events"][0]["EventType"]: each["Events"][0] for each in documents}
    assert set(received) == set(events)
    assert len({each["EventDocId"] for each in documents}) == len(documents)
    assert {(it["HITTypeId"], it["HITId"]) for it in received.values()} == {(hit_type, hit)}
    assert received["AssignmentSubmitted"]["AssignmentId"] == done
    mturk.update_notification_settings(HITTypeId=hit_type, Active=False)
    post(mturk)
    assert drain(sqs, queue) == []


@pytest.mark.parametrize("over_http", [False, True])
def test_a_ping_passes_through_sns_to_sqs(request, market, over_http):
    url = request.getfixturevalue("server").url if over_http else None
    mturk, sns, sqs = (client(each, url) for each in ("mturk", "sns", "sqs"))
    queue = sqs.create_queue(QueueName="events")["QueueUrl"]
    topic = sns.create_topic(Name="events")["TopicArn"]
    arn = sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["All"])["Attributes"]["QueueArn"]
    sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=arn)
    for each in (settings(topic, "Ping", transport="SNS"), settings(queue, "Ping")):
        mturk.send_test_event_notification(Notification=each, TestEventType="Ping")
    wrapped, direct = drain(sqs, queue)
    for document in (json.loads(wrapped["Message"]), direct):
        assert document["Events"][0]["EventType"] == "Ping"
    with pytest.raises(sqs.exceptions.QueueDoesNotExist):
        sqs.get_queue_url(QueueName="none")
    with pytest.raises(sns.exceptions.NotFoundException):
        sns.get_topic_attributes(TopicArn=f"{topic}-none")


def test_a_missing_queue_loses_the_notification_and_not_the_work(market, mturk, caplog):
    hit = post(mturk)
    hit_type = mturk.get_hit(HITId=hit)["HIT"]["HITTypeId"]
    gone = settings("https://sqs.us-east-1.amazonaws.com/123456789012/gone", "AssignmentSubmitted")
    for bad in ({}, {"Active": True}, {"Notification": gone | {"Version": "1"}}):
        with refused("InvalidParameterValue"):
            mturk.update_notification_settings(HITTypeId=hit_type, **bad)
    mturk.update_notification_settings(HITTypeId=hit_type, Notification=gone)
    mturk.approve_assignment(AssignmentId=work(market, hit))
    assert "was lost" in caplog.text


def test_only_reviewed_workers_can_be_written_to(market, mturk):
    hit = post(mturk, MaxAssignments=2)
    mturk.approve_assignment(AssignmentId=work(market, hit))
    work(market, hit, "AW2")
    reply = mturk.notify_workers(Subject="Hello", MessageText="More", WorkerIds=["AW1", "AW2"])
    assert [each["WorkerId"] for each in reply["NotifyWorkersFailureStatuses"]] == ["AW2"]
    assert [(each.recipient, each.text) for each in market.emails] == [("AW1", "More")]
    with refused("InvalidParameterValue"):
        mturk.notify_workers(Subject="Hello", MessageText="More", WorkerIds=["AW1"] * 101)
