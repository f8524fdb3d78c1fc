from crowdfast._cli import main

main()
