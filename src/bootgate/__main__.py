from bootgate.cli import main

main()
