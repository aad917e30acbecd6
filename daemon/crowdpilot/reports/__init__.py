"""Reading a campaign: its status, results, explanations and audit."""
