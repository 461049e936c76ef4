from reidtrain.cli import main

main(prog_name="reidtrain")
