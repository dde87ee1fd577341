from kgvqa.cli import main

main()
