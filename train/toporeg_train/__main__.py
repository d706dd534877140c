"""The `toporeg` command as a module, which is how torchrun starts it."""

from toporeg_train.cli import main

if __name__ == "__main__":
    main()
