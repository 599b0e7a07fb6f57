from _gputally_command import main

main()
