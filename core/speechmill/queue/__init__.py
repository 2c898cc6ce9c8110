"""Celery's queues, and the dispatcher that feeds them from SQL in fair shares."""
