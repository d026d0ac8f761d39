"""The pages for learners, teachers and operators."""
