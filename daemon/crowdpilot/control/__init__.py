"""What a requester does to a campaign: start it, edit it and steer it."""
