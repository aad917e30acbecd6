from crowdpilot.cli import main

main()
