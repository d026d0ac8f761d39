"""How courses and videos fare with learners, and what their content predicts."""
