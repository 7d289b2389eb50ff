"""The ways out, and the forms that a message takes on them."""
