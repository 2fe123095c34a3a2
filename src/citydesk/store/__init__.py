"""What the service keeps: clicks, articles, withdrawals and erasures."""
