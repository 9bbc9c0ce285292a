description: Linux 6.1.195, with every policy as that version has it
version: "6.1"
