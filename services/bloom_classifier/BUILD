waypost_package("waypost_bloom_classifier", test_dependencies=["services/cli"])
waypost_program("server", "waypost_bloom_classifier")
