python_requirements(
    name="requirements",
    source="pyproject.toml",
    module_mapping={
        "grpcio-health-checking": ["grpc_health"],
        "grpcio-reflection": ["grpc_reflection"],
        "kafka-python": ["kafka"],
        "scikit-learn": ["sklearn"],
        "webvtt-py": ["webvtt"],
        "xgboost": ["xgboost_for_macos"],  # Only one requirement may own the module; the other follows it below.
        "xgboost-cpu": ["xgboost"],
    },
    # What a library loads only when asked to.
    overrides={
        "polars": {"dependencies": [":requirements#pyarrow"]},
        "torch": {"dependencies": [":requirements#onnxscript"]},
        "xgboost-cpu": {"dependencies": [":requirements#xgboost"]},
    },
)

python_test_utils(name="conftest")
