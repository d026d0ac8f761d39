waypost_package("waypost_concept_extractor")
waypost_program("server", "waypost_concept_extractor")
