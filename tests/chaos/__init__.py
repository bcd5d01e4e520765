"""`make chaos`: injects faults under load on Google's emulators, and checks the history that the clients recorded."""
