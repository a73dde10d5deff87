"""What turns an encoder's features into masks or a pyramid."""
