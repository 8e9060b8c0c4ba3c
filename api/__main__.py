from foppl.cli import main

main()
