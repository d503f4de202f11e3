"""What is being searched: items, arms, the question asked, and observations."""
