version: "3.1"

nlu:
- intent: get_weather
  examples: |
    - What's the weather in [Oslo](city)?
    - Will it rain in [Paris](city) [tomorrow](day)?
    - Is it cold in [Berlin](city) [today](day)?
    - forecast for [Madrid](city) on [Friday](day)
    - Do I need an umbrella [tomorrow](day)?
    - How warm will it be in [Rome](city) on [Sunday](day)?
    - weather in [the Big Apple]{"entity": "city", "value": "New York"} please
    - Is it going to snow [tonight](day)?
    - Will it be sunny in [Lisbon](city)?
    - tell me the forecast for [Monday](day)
    - How windy is it in [Dublin](city)?
    - what is the temperature in [San Diego](city) right now
    - Should I pack a coat for [Vienna](city)?
    - Is the weather good on [Saturday](day)?
    - any storms near [Athens](city) [today](day)
    - Will it be hot in [Cape Town](city) on [Tuesday](day)?
    - What's it like outside?
    - is it raining in [London](city)
    - Will it be dry on [Thursday](day) in [Prague](city)?
    - I'd like the weather for [Oslo](city) and [Paris](city)
    - Will it be warm enough for a swim?
    - how cold does it get in [Warsaw](city) [tonight](day)

- intent: book_train
  examples: |
    - Book a train to [Paris](city) for [two](people) on [Friday](day)
    - I need a ticket to [Berlin](city) [tomorrow](day)
    - Get me [three](people) seats to [Rome](city)
    - a [first class](seat) ticket to [Vienna](city) please
    - Can you book the train to [London](city) on [Monday](day)?
    - [Four](people) of us are going to [Madrid](city) by rail
    - I want to travel to [Prague](city) in [second class](seat)
    - reserve a [sleeper](seat) to [Warsaw](city) [tonight](day)
    - Train tickets for [2](people) to [Lisbon](city), [first class](seat)
    - Is there a train to [New York](city) [today](day)?
    - buy [five](people) tickets to [Oslo](city) for [Sunday](day)
    - I'd like a seat on the train on [Wednesday](day)
    - book me a [standard]{"entity": "seat", "value": "second class"} seat to [Dublin](city)
    - We need [6](people) tickets for [Saturday](day)
    - Put me on the next train to [Athens](city)
    - one way to [San Diego](city) on [Thursday](day), [sleeper](seat)
    - Please reserve seats for [two](people) people
    - I have to take the train [tomorrow](day)
    - tickets to [Berlin](city) for [three](people) in [first class](seat)
    - Book a return to [Rome](city) on [Tuesday](day)
    - could I get a [second class](seat) ticket
    - a train for [four](people) to [Cape Town](city)

- intent: order_food
  examples: |
    - Bring me [sushi](dish)
    - I'd like to order [pizza](dish) for [two](people)
    - Can I have [a sandwich](dish) at my seat?
    - order [tacos](dish) please
    - We want [soup](dish) and [salad](dish)
    - I'm hungry, send some [noodles](dish)
    - get me [fish and chips](dish) for dinner
    - Could you bring [coffee](dish) for [three](people)?
    - I'll have the [curry](dish)
    - add [pizza](dish) to my order
    - Is there any [tea](dish)?
    - I want [sushi](dish) for lunch [tomorrow](day)
    - something to eat, please
    - Order [dumplings](dish) for [four](people) of us
    - please send [tacos](dish) and [coffee](dish)
    - I would like [pasta](dish) [tonight](day)
    - what food can I order
    - [soup](dish) for [two](people), please

- intent: cancel_trip
  examples: |
    - Cancel my trip to [Paris](city)
    - I can't travel on [Friday](day)
    - please cancel the booking
    - Call off the journey to [Oslo](city) [tomorrow](day)
    - I want a refund for my ticket
    - cancel everything for [Monday](day)
    - We are not going to [Rome](city) after all
    - Drop my reservation to [Vienna](city)
    - I no longer need the ticket to [London](city)
    - Can I cancel and get my money back?
    - scrap the [Berlin](city) trip
    - Cancel the train on [Sunday](day)
    - I changed my mind, cancel it
    - remove my booking for [today](day)

- intent: greet
  examples: |
    - Hello
    - hi
    - Hey there
    - good morning
    - Good evening!
    - hello, anyone there?
    - hi there
    - Morning
    - hey
    - Hello again
    - good afternoon
    - hiya

- synonym: New York
  examples: |
    - NYC
    - the Big Apple

- lookup: city
  examples: |
    - Amsterdam
    - Bath
    - Bergen
    - Buenos Aires
    - Edinburgh
    - Kuala Lumpur
    - Ljubljana
    - Marseille
    - Nice
    - Porto
    - Reading
    - Rio de Janeiro
    - Split
    - Tallinn
    - Tromsø
    - Zürich
