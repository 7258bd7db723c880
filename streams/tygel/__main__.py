from tygel.cli.main import main

main()
