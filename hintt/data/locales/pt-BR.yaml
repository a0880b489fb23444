language: pt
prompt_name: Portuguese
unit: word
folders: [Portuguese(Brazil), Brazilian_Portuguese]
