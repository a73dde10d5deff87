"""What trains inside a frozen encoder."""
