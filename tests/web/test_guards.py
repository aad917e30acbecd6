"""What the two sites must never show, serve or accept."""

import wave

import httpx
import pytest

from crowdpilot import InputError, Server
from tests.support import write_csv
from tests.web.visitors import UNPAID, VOLUNTEERS, Site, draw_shapes

PICTURES = {"show": ["file"], "media": {"file": "image"}}


def test_what_an_item_says_stays_text_and_the_rest_of_its_row_stays_home(local):
    text = '<script>alert("x")</script> & {{ 7 * 7 }}'
    local.items([["id", "text", "gold"], ["secret-id", text, "secret-answer"]])
    question = {"prompt": "<i>Is it?</i>", "options": ['"><b>yes', "no"]}
    worker = Site(local, question=question, instructions="<u>a</u> [b](javascript:c())").volunteer()
    assert worker.shown == [text]
    assert worker.page.select_one("[type=radio]")["value"] == '"><b>yes'
    assert not worker.page.body.select("script, i, b, u, a")
    assert "secret" not in worker.reply.text
    assert "script-src 'self';" in worker.reply.headers["content-security-policy"]


def test_a_template_gets_only_the_shown_columns_in_a_sandbox(local):
    local.items([["text", "gold"], ["<b>bold</b>", "secret"]])
    template = '<p>${text}</p><input name="answer"><script>let a = `${local}`</script>'
    (local.folder / "task.html").write_text(template)
    frame = Site(local, site={"template": "task.html"}).volunteer().fetch("iframe")
    assert "bold" in frame.text
    assert "<b>" not in frame.text
    assert "secret" not in frame.text
    policy = frame.headers["content-security-policy"]
    assert policy.startswith("sandbox allow-scripts")
    assert "allow-same-origin" not in policy


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ('${truth}<input name="a">', "add 'truth' to 'show'"),
        ('${txet}<input name="a">', "no column. Did you mean 'text'"),
        ('<input name="a"><input name="b">', "no field called 'answer'"),
        ('<input type="radio" name="a" value="maybe">', "'maybe' is not one of the options"),
    ],
)
def test_a_template_that_does_not_fit_is_refused(local, template, message):
    (local.folder / "task.html").write_text(template)
    with pytest.raises(InputError, match=f"task.html: .*{message}"):
        local.load(market=VOLUNTEERS, limits=UNPAID, site={"template": "task.html"})


def test_a_picture_is_served_without_its_name_and_only_by_its_signed_link(local):
    draw_shapes(local.folder / "pictures", 2)
    (local.folder / "pictures/.DS_Store").touch()
    worker = Site(local, items="pictures", question=PICTURES).volunteer()
    picture = worker.fetch("img")
    assert picture.content == (local.folder / "pictures/circle/000.png").read_bytes()
    assert "circle" not in worker.reply.text + str(picture.headers)
    for tail in ("x", "/../../../campaign.toml", "%2F..%2Fcampaign.toml"):
        assert httpx.get(f"{picture.url}{tail}").status_code == 404


def test_audio_can_be_sought_and_a_url_is_left_to_the_browser(local):
    with wave.open(str(local.folder / "a clip.wav"), "w") as clip:
        clip.setparams((1, 1, 8000, 0, "NONE", ""))
        clip.writeframes(bytes(800))
    local.items([["clip"], ["a clip.wav"], [" https://media.example/b.mp3"]])
    worker = Site(local, question={"show": ["clip"], "media": {"clip": "audio"}}).volunteer()
    part = httpx.get(worker.fetch("audio").url, headers={"range": "bytes=0-3"})
    assert (part.status_code, part.content) == (206, b"RIFF")
    assert worker.page.select("audio")[1]["src"] == "https://media.example/b.mp3"


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("../outside.png", "lies outside"),
        ("link.png", "lies outside"),
        ("gone.png", "there is no file"),
        ("javascript:alert(1)", "there is no file"),
        ("notes.txt", "browsers cannot show"),
    ],
)
def test_a_media_path_cannot_leave_its_folder(local, cell, message):
    media = local.folder / "media"
    draw_shapes(media, 1)
    for path in (local.folder / "outside.png", media / "notes.txt"):
        path.write_text("private")
    (media / "link.png").symlink_to(local.folder / "outside.png")
    local.items([["file"], ["circle\\000.png"]])
    site = Site(local, question=PICTURES, site={"media_folder": "media"})
    assert message in site.api.post("items", json=[{"file": cell}]).json()["detail"]
    local.items([["file"], ["circle\\000.png"], [cell]])
    with pytest.raises(InputError, match=f"item '2': .*{message}"):
        local.load()


def test_a_file_swapped_for_a_link_later_is_not_served(local):
    draw_shapes(local.folder / "pictures", 1)
    worker = Site(local, items="pictures", question=PICTURES).volunteer()
    (local.folder / "outside.png").write_text("private")
    (local.folder / "pictures/circle/000.png").unlink()
    (local.folder / "pictures/circle/000.png").symlink_to(local.folder / "outside.png")
    assert worker.fetch("img").status_code == 404


def test_forms_from_elsewhere_or_with_a_bad_ticket_count_for_nothing(local):
    site = Site(local)
    other = local.start(name="other")
    other.step()
    worker = site.volunteer()
    page, answers = worker.page, dict.fromkeys(worker.keys, "yes")
    ticket = page.select_one("[name=ticket]")["value"]
    for forged in ("", ticket[1:], ticket + "x", "é"):
        assert worker.send(answers | {"ticket": forged}, page).reply.status_code == 403
    assert (
        worker.send(answers, page, headers={"sec-fetch-site": "same-site"}).reply.status_code == 403
    )
    with Server(local.workspace(), other, port=0):
        assert httpx.post(other.link(), data={"ticket": ticket}).status_code == 403
        assert httpx.get(other.link()[:-16] + site.link[-16:]).status_code == 404
    assert site.campaign.status().responses == 0


def test_requests_past_the_stated_sizes_are_refused(local):
    site = Site(local)
    assert httpx.post(site.link, data={"a": "x" * 5_000_000}).status_code == 413
    assert httpx.post(site.link, data={str(n): "" for n in range(10_001)}).status_code == 400
    assert site.api.post("items", content=bytes(33 * 2**20)).status_code == 413
    assert site.api.post("items", json=[{"text": "a"}] * 10_001).status_code == 400
    nested = {"content": "[" * 100_000, "headers": {"content-type": "application/json"}}
    assert site.api.post("items", **nested).status_code in (400, 422)


def test_every_route_of_the_api_needs_the_token(local):
    site = Site(local)
    address, _, token = site.server.dashboard_link.partition("/#token=")
    paths = site.api.get(f"{address}/api/openapi.json").json()["paths"]
    assert len(paths) > 15
    work_address, worker = site.server.address, site.volunteer()
    assert token not in worker.reply.text
    for path, methods in (paths | {"/api/openapi.json": ["get"]}).items():
        url = address + path.format(name="test")
        for method in methods:
            for headers in (
                {},
                {"authorization": f"Bearer {token[:-1]}"},
                {"cookie": f"token={token}"},
            ):
                assert (
                    site.api.send(
                        httpx.Request(method, f"{url}?token={token}", headers=headers)
                    ).status_code
                    == 401
                )
            assert site.api.request(method, url.replace(address, work_address)).status_code == 404
    shell = site.api.get(address)
    assert "frame-ancestors 'none'" in shell.headers["content-security-policy"]
    assert not {"set-cookie", "access-control-allow-origin"} & {*shell.headers}


def test_both_sites_bind_to_loopback_and_a_weak_token_is_refused(local, monkeypatch):
    server = Site(local).server
    assert server.address.startswith("http://127.0.0.1:")
    assert server.dashboard_link.startswith("http://127.0.0.1:")
    monkeypatch.setenv("CROWDPILOT_DASHBOARD_TOKEN", "admin")
    with pytest.raises(InputError, match="20 or more"), Server(local.workspace(), port=0):
        pass


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"site": {"words": {"sumbit": "Go"}}}, "Did you mean 'submit'"),
        ({"question": {"media": {"truth": "image"}}}, "add that to 'show'"),
        ({"items": "."}, "'items' is a folder"),
        ({"market": {"reward": "0.10"}, "limits": {"budget": "1.00"}}, "cannot pay"),
        ({"site": {"quiz": {"file": "quiz.csv"}}}, "quiz.csv, line 2: 'perhaps' is not one"),
        ({"market": {"adapter": "mturk"}, "site": {"consent": "Terms"}}, r"never see \[site\]"),
    ],
)
def test_a_mistake_in_the_file_is_named(local, changes, message):
    write_csv(local.folder / "quiz.csv", [["text", "answer"], ["Hm", "perhaps"]])
    local.write(market=VOLUNTEERS, limits=UNPAID)
    with pytest.raises(InputError, match=message):
        local.load(**changes)


def test_an_unknown_link_is_not_found(local):
    link = Site(local).link
    for wrong in (link[:-1], link[:-16] + "0" * 16, link + "%00"):
        assert httpx.get(wrong).status_code == 404
