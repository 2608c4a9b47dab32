"""Movies and watches as the arrays that the model reads."""
