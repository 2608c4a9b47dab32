from mlam.cli import main

main()
