python_requirements(
    name="requirements",
    source="pyproject.toml",
    module_mapping={
        "grpcio-health-checking": ["grpc_health"],
        "grpcio-reflection": ["grpc_reflection"],
        "kafka-python": ["kafka"],
        "scikit-learn": ["sklearn"],
        "webvtt-py": ["webvtt"],
        "xgboost": [],  # Its build for macOS; one requirement must own the module.
        "xgboost-cpu": ["xgboost"],
    },
    # What a library loads only when asked to.
    overrides={
        "polars": {"dependencies": [":requirements#pyarrow"]},
        "torch": {"dependencies": [":requirements#onnxscript"]},
    },
)

python_test_utils(name="conftest")
