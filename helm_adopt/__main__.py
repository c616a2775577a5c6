from helm_adopt.cli.main import main

main()
