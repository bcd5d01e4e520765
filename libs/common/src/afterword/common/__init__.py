"""Infrastructure that the services and the gateway share. It holds no product rules."""
