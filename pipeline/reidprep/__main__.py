from reidprep.cli import main

main(prog_name="reidprep")
