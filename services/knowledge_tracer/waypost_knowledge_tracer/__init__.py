"""The chance of a right answer, mastery of concepts, the next question, and difficulty from text."""
