"""The steps of the GitHub Action. ``action.yml`` gives each its inputs as variables, and runs it by its id."""
