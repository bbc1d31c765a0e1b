from graftmt.cli.commands import main

main()
