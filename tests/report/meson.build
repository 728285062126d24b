# tests/test_report_command.py runs it.
executable('simulated_job', 'simulated_job.cpp', dependencies: core_dep, override_options: test_options)
