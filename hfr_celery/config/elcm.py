"""What ELCM has and HFR has not. A user who writes one of these has made no typo."""

from typing import Any

from pydantic import BaseModel

STEP_TYPES = frozenset(
    {
        *("Run.AddMilestone", "Remote.GetValue", "Remote.WaitForMilestone"),
        *("Run.SliceCreationTime", "Run.SingleSliceCreationTime", "Run.HelmDeploy"),
        *("Run.CsvToInflux", "Run.InfluxToCsv", "Run.WaitForInflux", "Run.AthonetToInflux"),
        *("Run.KafkaConsumerToInflux", "Run.MqttToInflux", "Run.PrometheusToInflux", "Run.TelegrafToInflux"),
        *("Run.EmailFiles", "Run.EmailNotification"),
        *("Evolved5g.JenkinsJob", "Evolved5g.JenkinsStatus", "Evolved5g.NefLoop"),
    }
)

# The keys of ELCM's config.yml, by the title of HFR's model for that part of the settings.
_SETTINGS = {
    "Settings": {
        *("TempFolder", "ResultsFolder", "Logging", "Portal", "SliceManager"),
        *("Grafana", "InfluxDb", "Metadata", "EastWest"),
    },
    "Tap": {"EnsureAdbClosed"},
}


def is_elcm_setting(model: type[BaseModel], key: Any) -> bool:
    return key in _SETTINGS.get(model.__name__, ())
