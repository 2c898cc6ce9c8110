# Prometheus alert rules. They expect the API to be scraped as the job "speechmill".
# Every replica reports the same figures, hence the max.
groups:
  - name: speechmill
    rules:
      - alert: SpeechmillApiDown
        expr: absent(up{job="speechmill"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No API replica can be scraped"
          description: "Schedules and listings stand still too. With a named key, this is also how a database outage shows."
      - alert: SpeechmillDatabaseDown
        expr: max(speechmill_database_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The database does not answer"
          description: "All work waits for it. Run speechmill doctor."
      - alert: SpeechmillStorageDown
        expr: max(speechmill_storage_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Storage does not answer"
          description: "Jobs wait for it, and lose no tries. Run speechmill doctor."
      - alert: SpeechmillPlaceDown
        expr: max(speechmill_batches_in_outage) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A batch waits for a source or an output"
          description: "Its notice names the place, or the credentials that have expired."
      - alert: SpeechmillNoWorker
        expr: max by (model) (speechmill_waiting_jobs) > 0 and max by (model) (speechmill_workers) == 0
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: "Jobs of {{ $labels.model }} have no worker"
          description: "Start a worker with that model, or see why the autoscaler has not."
      - alert: SpeechmillNoProgress
        expr: max(speechmill_waiting_jobs) > 0 and max(speechmill_workers) > 0 and sum(max by (model) (changes(speechmill_waiting_audio_hours[1h]) + changes(speechmill_waiting_jobs[1h]))) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Work waits, and none of it gets done"
          description: "Look at the workers' logs."
      - alert: SpeechmillOldWork
        expr: max by (model) (speechmill_oldest_job_age_seconds) > 3 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Work for {{ $labels.model }} has waited for three days"
          description: "Add workers, or raise this limit if a large archive is expected to take that long."
      - alert: SpeechmillScheduleBehind
        expr: >-
          time() - max by (schedule, name) (speechmill_schedule_last_success_timestamp_seconds) > 26 * 3600
          and time() - max by (schedule, name) (speechmill_schedule_created_timestamp_seconds) > 26 * 3600
          and max by (schedule, name) (speechmill_schedule_next_run_timestamp_seconds) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The schedule {{ $labels.name }} has had no successful run for a day"
          description: "Look at its last run. For a schedule that runs less often than nightly, raise this limit."
      - alert: SpeechmillJobsFailing
        expr: max by (code) (delta(speechmill_failed_jobs[1h])) > 20
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Many jobs have failed as {{ $labels.code }}"
          description: "List them with speechmill jobs list --state failed."
      - alert: SpeechmillWebhooksPending
        expr: min(min_over_time(speechmill_webhooks_pending[1h])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Webhooks are not being delivered"
          description: "A receiver has been refusing them for an hour."
