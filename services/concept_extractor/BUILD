# TextBlob's lexicon is read as a file, so no import shows it.
waypost_package("waypost_concept_extractor", ["//:requirements#textblob"], test_dependencies=["services/cli"])
waypost_program("server", "waypost_concept_extractor")
