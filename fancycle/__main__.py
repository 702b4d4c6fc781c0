from fancycle.cli import main

main()
