waypost_package("waypost_concept_extractor", test_dependencies=["services/cli"])
waypost_program("server", "waypost_concept_extractor")
