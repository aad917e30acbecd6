"""What a campaign would cost, get right and take, before any spending. See docs/forecast.md."""
