"""What the public calls would launch, wait for and move on a GPU, found without one."""
