from epimine.cli.app import main

main()
