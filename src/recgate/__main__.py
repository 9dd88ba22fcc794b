from recgate.cli import program

program()
