"""The Django project: API, pages, the detection log, the supervisor and the commands."""
