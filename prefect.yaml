# The schedules for a team's Prefect server. Copy this file into a project folder and run, from there:
#   prefect deploy --all
#   prefect worker start --pool recgate --type process --install-policy never
# To deploy from elsewhere, set RECGATE_CONFIG to the project's recgate.yaml, by its absolute path.
name: recgate

deployments:
  - name: nightly   # give each project on one server its own names
    entrypoint: recgate.flows.nightly:nightly
    parameters: {config: "{{ $RECGATE_CONFIG }}"}
    concurrency_limit: 1
    schedules: [{cron: "0 2 * * *", timezone: UTC}]
    work_pool: {name: recgate}

  - name: analysis
    entrypoint: recgate.flows.analysis:analysis
    parameters: {config: "{{ $RECGATE_CONFIG }}"}
    concurrency_limit: 1
    schedules: [{cron: "0 6 * * *", timezone: UTC, active: false}]   # switch on while a test runs
    work_pool: {name: recgate}
