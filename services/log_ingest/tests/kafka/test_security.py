import pytest
from kafka.admin import UserScramCredentialUpsertion
from pydantic import ValidationError

from waypost.producer import EventProducer
from waypost_log_ingest.kafka.settings import KafkaSettings
from waypost_testing.kafka import PASSWORD, USER
from waypost_testing.processes import wait_until


def with_password(kafka, **changes):
    login = {"sasl_username": USER, "sasl_password": PASSWORD}
    return {"brokers": kafka.sasl_address, "tls_ca_file": kafka.certificate, **login, **changes}


@pytest.mark.parametrize("way", ["certificate", "PLAIN", "SCRAM-SHA-512"])
def test_events_travel_over_tls(stream, kafka, way):
    with kafka.admin() as admin:
        admin.alter_user_scram_credentials([UserScramCredentialUpsertion(USER, "SCRAM-SHA-512", PASSWORD)])
    files = {"tls_ca_file": kafka.certificate, "tls_certificate_file": kafka.certificate, "tls_key_file": kafka.key}
    by_certificate = {"brokers": kafka.tls_address, **files}
    log = stream.start(**by_certificate if way == "certificate" else with_password(kafka, sasl_mechanism=way))
    settings = KafkaSettings()
    with EventProducer(settings.bootstrap_servers, stream.topic, **settings.security_options) as producer:
        producer.send_many(log.beats(0, range(20_000)))
    stream.wait()
    assert [viewing.seconds for viewing in log.history().viewings] == [5 * 19_999]


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"sasl_password": "not-this-one"}, "refuses the SASL user"), ({"tls_ca_file": ""}, "CERTIFICATE_VERIFY")],
)
def test_a_wrong_password_or_an_unknown_authority_is_named_in_the_log(stream, kafka, caplog, change, cause):
    stream.start(**with_password(kafka, **change))
    wait_until(lambda: cause in caplog.text, "the cause")
    assert "not-this-one" not in caplog.text


@pytest.mark.parametrize(
    "settings",
    [
        {"sasl_username": "ann"},
        {"sasl_password": "secret"},
        {"security_protocol": "SASL_SSL"},
        {"security_protocol": "PLAINTEXT", "tls_ca_file": __file__},
        {"tls_ca_file": "missing.pem"},
        {"topics": "a=one,a=two"},
        {"topics": "a b"},
    ],
)
def test_settings_that_do_not_fit_together_are_refused(settings):
    with pytest.raises(ValidationError):
        KafkaSettings(**settings)
