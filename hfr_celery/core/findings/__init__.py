"""What single tests' outcomes say: which fail, which are flaky, what got worse, and what is excused."""
