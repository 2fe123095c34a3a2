// The box.
