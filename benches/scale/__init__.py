"""How time and memory grow when a job is ten times its usual size."""
