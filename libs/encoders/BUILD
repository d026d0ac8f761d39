waypost_package("waypost_encoders")
