"""Matrix products and linear layers on the library that is fastest on the device."""
