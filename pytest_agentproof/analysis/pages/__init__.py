"""What a patch did to the rest of each page that a contract opens."""
