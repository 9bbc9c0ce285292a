description: Linux 7.3.8, with every policy as that version has it
version: "7.3"
