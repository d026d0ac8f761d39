waypost_package("waypost_dropout_scorer")
waypost_program("server", "waypost_dropout_scorer")
