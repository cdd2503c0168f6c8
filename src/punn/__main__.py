from punn.cli import main

main()
