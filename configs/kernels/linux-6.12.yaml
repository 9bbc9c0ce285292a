description: Linux 6.12.122, with every policy as that version has it
version: "6.12"
